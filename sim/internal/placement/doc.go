// Package placement decides where each seed's faults strike. It first surveys a few runs without faults, to learn the lock's steps.
// Some seeds then try each kind of fault at each of those steps, in turn. Others aim several faults at them, and more at whatever
// the recovery reveals. The rest draw their faults blindly.
//
// The survey is the same for every search of a lock, so a run is still a function of its seed.
//
// # Steps
//
// The survey has four runs, with short holds, with limits that run out, and with holds that outlast a session. They are not
// counted among the search's runs. A step is a call, told apart by the call before it and by whether a rival holds the lock, in
// one of its three phases. A hold has two phases.
//
// # Aimed faults
//
// A recovery is suspect if the client has lost the reply to a write, has lost its node, or has a node of an earlier session or
// acquire. Such a client is usually struck again: during the recovery, at each retry, or in its next hold. Steps that the survey
// lacked also draw faults. Only blind runs strike at a time that is no step, or split the servers in any way that they can be
// split.
//
// The length of an aimed fault decides what it does to its client, so each kind comes in several lengths. An outage may spare the
// session or end it. The quorum may be lost for longer than a session, or for minutes, which a session survives. One form holds a
// write on slow disks until its client has reconnected.
//
// Most holds take milliseconds and recovery takes seconds, so a client that recovers wrongly would often find its rivals gone.
// After three faults in four, holds therefore last until the clients have recovered, or until one of the calls of that recovery.
// A holder that has no node in its session goes on holding until every other client has asked for the lock. A client that is
// struck just as a reply arrives often stalls before its next call. A scenario that fixes timing.hold has no such longer holds.
package placement
