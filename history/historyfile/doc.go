// Package historyfile reads histories from programs' logs, JSON Lines, a JSON array or Jepsen's EDN.
//
// Letter case is ignored in keys, and in the values of type, f, mode and property. null and "" mean that a key is absent. A
// process or a lock may be a number, so 1 and "1" are the same. So are the sessions 255, "255" and "0xff", and an id's signed and
// unsigned forms. A whole number other than 0 under fence or fencing_token counts as a token. A completion needs its lock or its
// mode only if its process has that call open more than once.
//
// # Logs
//
// An event may be:
//
//   - a JSON object, as from slog, zap, logrus, logstash-logback-encoder or python-json-logger;
//   - inside another object or in its message, as from slog's groups, log4j2's JsonLayout, logback's JsonEncoder or Docker's log
//     files;
//   - text and then a JSON object, as from zap's console, Python's logging with json.dumps, or docker compose logs;
//   - key=value pairs, also after other text, as from the text formats of slog and logrus, structlog or Java's %X.
//
// Where a line has a key twice, the one beside f counts, and not the logger's own. Logs in one encoding may be joined with cat.
// Of several files, one with no lock event makes a pass inconclusive.
//
// A line is refused if it may be a damaged event or one in an unknown form: it has an event's words, as in c1,ok,acquire, or part
// of a JSON object, or a zero byte. So is a completion with no invoke, if it could have started or ended a hold, and a file that
// ends inside an event, an array or a vector.
//
// # Times
//
//	2027-01-02T14:26:41.5+01:00   2027-01-02 14:26:41,500   {"epochSecond":1798900001,"nanoOfSecond":0}
//	1798900001.5   1798900001500   1.7989000015E9     since 1970, in seconds down to nanoseconds
//	1000   2.5                                        from any start: seconds if any has a fraction, and else nanoseconds
//	14:26:41.500                                      in a history of up to 11 hours
//
// Every digit down to a nanosecond is kept, and dates may differ in form, unit and zone. Numbers are taken for dates if all fall
// within one year, from 2001 to 2096. In Jepsen's histories, and after a header with a count, whole numbers are nanoseconds. A
// date with no zone is read as UTC. Beside dates that have one, it is refused unless both kinds start within 7.5 minutes of each
// other.
//
// With no key time, the logger's own is used: ts, timestamp or @timestamp, a date under a key such as timeMillis, instant,
// created or asctime, or the time at the head of a line of text.
//
// Within a log, line order breaks ties. Between logs, events with the same time are put in an order that avoids an overlap, if
// one is found. An overlap that is shorter than the clock's step cannot be seen.
//
// # Jepsen
//
// EDN is a vector, or one map after another. Keywords and symbols count as strings, sets and lists as arrays, and tags are
// dropped. What Clojure prints beyond EDN, such as #object[...], 1/2 and ##NaN, is accepted.
//
//   - A numbered process whose last operation ends in :info has been retired and its client closed, so its holds end there. In
//     JSON, this needs Jepsen's keys index and value.
//   - :value [key value] on every call, with no :lock, is an independent key, which names the lock.
//   - :value {:fence 9} or {:token 9} on an acquire's :ok is the fencing token. 0 means none.
//   - The process nemesis, and an :f such as [:storage :kill], are ignored.
package historyfile
