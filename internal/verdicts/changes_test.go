package verdicts

import "github.com/zksim/zksim/history"

// A change is one way to alter a lock, and the truth about it. lock_test.go has what each does.
type change struct {
	name string
	// kinds are those that it suits, or nil for all.
	kinds []kind
	// needs are the changes that come with it, and clashes those with which it makes no sense, or another truth.
	needs, clashes []*change
	// breaks lists the properties that a lock with it may rightly fail. It is empty if the change is harmless.
	breaks []history.Property
	// unshared is set if the harm is only that holders never stand together, for which inconclusive is right too.
	unshared bool
	// unprovable is set if explore cannot show its harm, but must not prove the lock.
	unprovable bool
	// hiddenBy are the changes beside which explore may not see its harm. It still must not prove the lock.
	hiddenBy []*change
	// beyond says why an engine need not find its harm or, if it is harmless, prove the lock. It still must not blame a correct one.
	beyond map[engine]string
	// unfit says why an engine cannot be given a lock with it at all.
	unfit map[engine]string
}

var harmless, harmful []*change

func define(c change) *change {
	if c.breaks == nil {
		harmless = append(harmless, &c)
	} else {
		harmful = append(harmful, &c)
	}
	return &c
}

func all[T any](items ...T) []T { return items }

var (
	queues    = all(queueLock, semaphore, readWrite)
	mutexes   = all(queueLock, singleNode, readWrite)
	doubled   = all(history.Exclusion, history.Fencing, history.Fairness)
	stuck     = all(history.Orphan, history.Progress)
	fewRounds = map[engine]string{explore: "it has one round"}
	timeless  = map[engine]string{explore: "it has no time"}
	endless   = map[engine]string{explore: "a timer that may fire at any moment makes its search endless"}
	noLibrary = map[engine]string{checkConn: "it has only go-zookeeper"}
)

// What a lock offers.
var (
	token      = define(change{name: "token", kinds: mutexes})
	lostSignal = define(change{name: "lost-signal"})
	limits     = define(change{name: "limits"})
	reentrant  = define(change{name: "reentrant"})
)

// Harmless changes.
var (
	onKazoo   = define(change{name: "on-kazoo", unfit: noLibrary})
	onCurator = define(change{name: "on-curator", unfit: noLibrary, clashes: all(onKazoo)})

	marker          = define(change{name: "marker"})
	numberedMarker  = define(change{name: "numbered-marker", clashes: all(marker)})
	sessionNode     = define(change{name: "session-node"})
	auditTrail      = define(change{name: "audit-trail"})
	countsRequests  = define(change{name: "counts-requests"})
	countsHolds     = define(change{name: "counts-holds"})
	extraReads      = define(change{name: "extra-reads"})
	repeatedReads   = define(change{name: "repeated-reads"})
	watchesSettings = define(change{name: "watches-settings"})
	listsThrice     = define(change{name: "lists-thrice"})
	watchesQueue    = define(change{name: "watches-queue"})
	sleepsFirst     = define(change{name: "sleeps-first"})
	sleepsLast      = define(change{name: "sleeps-last"})

	backsOff         = define(change{name: "backs-off"})
	safetyTimer      = define(change{name: "safety-timer"})
	polls            = define(change{name: "polls", clashes: all(safetyTimer)})
	pollsSlowly      = define(change{name: "polls-slowly", needs: all(polls)})
	impatient        = define(change{name: "impatient", needs: all(safetyTimer), beyond: endless})
	dozes            = define(change{name: "dozes", kinds: all(semaphore), needs: all(safetyTimer)})
	overruns         = define(change{name: "overruns", needs: all(limits)})
	watchesDirectory = define(change{name: "watches-directory", kinds: all(queueLock, readWrite), clashes: all(polls)})

	namedByHost        = define(change{name: "named-by-host"})
	namedAtRandom      = define(change{name: "named-at-random", clashes: all(namedByHost)})
	containerDirectory = define(change{name: "container-directory"})
	removesDirectory   = define(change{name: "removes-directory"})
	ownerBehindQueue   = define(change{name: "owner-behind-queue", kinds: all(queueLock)})
	releasesLater      = define(change{name: "releases-later"})
	trustsListing      = define(change{name: "trusts-listing", kinds: queues, clashes: all(token, lostSignal)})
	countedToken       = define(change{name: "counted-token", kinds: mutexes, needs: all(token, countsHolds)})
	grace              = define(change{name: "grace", needs: all(lostSignal), clashes: all(lease), beyond: endless})
	lease              = define(change{name: "lease", kinds: all(singleNode), needs: all(token, lostSignal), clashes: all(polls, safetyTimer), beyond: timeless})
)

// Harmful changes.
var (
	ownsBySession = define(change{
		name: "owns-by-session", kinds: all(singleNode), breaks: doubled, clashes: all(lease),
		beyond: map[engine]string{explore: "it has one thread on a session", checkConn: "it has one Locker on a session"},
	})
	ownsByName = define(change{
		name: "owns-by-name", kinds: all(singleNode), breaks: all(history.Exclusion, history.Fencing, history.LossNotice), clashes: all(lease),
	})
	deletesAnyOwner = define(change{
		name: "deletes-any-owner", kinds: all(singleNode), breaks: all(history.Exclusion, history.Fencing, history.Orphan, history.Panic), clashes: all(lease),
	})
	skipsFourthWait   = define(change{name: "skips-fourth-wait", kinds: queues, breaks: doubled, beyond: fewRounds, clashes: all(ownerBehindQueue)})
	comparesTwoDigits = define(change{
		name: "compares-two-digits", kinds: queues, breaks: append(all(history.Herd), doubled...), clashes: all(ownerBehindQueue),
		beyond: map[engine]string{explore: "its sequence numbers start at 0"},
	})
	trustsWakeUp = define(change{
		name: "trusts-wake-up", kinds: all(queueLock, readWrite), breaks: doubled, clashes: all(polls, ownerBehindQueue),
	})
	waitsOutside = define(change{
		name: "waits-outside", kinds: all(queueLock), breaks: all(history.Fairness), unprovable: true, hiddenBy: all(polls, safetyTimer),
	})
	claimsToBeFair = define(change{name: "claims-to-be-fair", kinds: all(singleNode), breaks: all(history.Fairness), unprovable: true})
	barges         = define(change{name: "barges", kinds: all(queueLock), needs: all(ownerBehindQueue), breaks: all(history.Fairness)})

	winsAtLimit  = define(change{name: "wins-at-limit", kinds: queues, needs: all(limits), clashes: all(ownerBehindQueue, sleepsLast), breaks: doubled})
	forgetsDepth = define(change{name: "forgets-depth", needs: all(reentrant), breaks: append(all(history.Panic), doubled...)})
	staleWinner  = define(change{name: "stale-winner", needs: all(countsHolds), clashes: all(lostSignal), breaks: doubled})
	steals       = define(change{name: "steals", kinds: all(singleNode), clashes: all(token, polls, safetyTimer), breaks: all(history.Exclusion, history.Panic)})

	ignoresCancel = define(change{name: "ignores-cancel", needs: all(limits), breaks: all(history.Deadline), clashes: all(lease, impatient), hiddenBy: all(polls, safetyTimer)})
	ignoresLimit  = define(change{name: "ignores-limit", needs: all(limits), breaks: all(history.Deadline), clashes: all(lease, impatient), hiddenBy: all(polls, safetyTimer)})
	givesUpEarly  = define(change{name: "gives-up-early", needs: all(limits), breaks: all(history.Deadline)})

	admitsTooMany      = define(change{name: "admits-too-many", kinds: all(semaphore), breaks: doubled})
	admitsTooFew       = define(change{name: "admits-too-few", kinds: all(semaphore), breaks: all(history.Progress), unshared: true, hiddenBy: all(polls, safetyTimer)})
	watchesPredecessor = define(change{name: "watches-predecessor", kinds: all(semaphore), breaks: all(history.Progress), clashes: all(polls, safetyTimer)})
	readersTakeTurns   = define(change{name: "readers-take-turns", kinds: all(readWrite), breaks: all(history.Progress), unshared: true, hiddenBy: all(polls, safetyTimer)})
	writersPassReaders = define(change{name: "writers-pass-readers", kinds: all(readWrite), breaks: append(all(history.Herd), doubled...)})

	readersAwaitLaterWriters = define(change{name: "readers-await-later-writers", kinds: all(readWrite), clashes: all(impatient), breaks: all(history.Progress, history.Herd), hiddenBy: all(polls, safetyTimer)})
	leaksAbortWatch          = define(change{name: "leaks-abort-watch", needs: all(watchesSettings), breaks: all(history.Leak), beyond: fewRounds})
	missesWakeUp             = define(change{
		name: "misses-wake-up", kinds: mutexes, breaks: all(history.Progress, history.Leak), clashes: all(polls, safetyTimer, watchesDirectory, lease),
	})
	leaksWatches = define(change{
		name: "leaks-watches", kinds: all(queueLock, readWrite), breaks: all(history.Leak), clashes: all(polls, watchesDirectory), beyond: fewRounds,
	})
	wakesEveryone = define(change{
		name: "wakes-everyone", kinds: all(queueLock, readWrite), breaks: all(history.Herd), clashes: all(polls, watchesDirectory, watchesQueue, ownerBehindQueue),
	})

	staysAfterLimit = define(change{name: "stays-after-limit", kinds: queues, needs: all(limits), breaks: stuck})
	createsAgain    = define(change{name: "creates-again", breaks: stuck, clashes: all(lease)})
	unguarded       = define(change{name: "unguarded", breaks: stuck, clashes: all(lease)})
	keepsLostNode   = define(change{name: "keeps-lost-node", needs: all(lostSignal), breaks: stuck, clashes: all(lease)})
	deletesOnce     = define(change{name: "deletes-once", breaks: stuck, clashes: all(lease)})
	persistentNode  = define(change{name: "persistent-node", kinds: all(queueLock, readWrite), needs: all(trustsListing), breaks: all(history.Progress)})
	leavesMarkers   = define(change{name: "leaves-markers", needs: all(marker), breaks: all(history.Orphan), beyond: fewRounds})

	shortToken = define(change{
		name: "short-token", kinds: mutexes, needs: all(token), clashes: all(countedToken), breaks: all(history.Fencing), beyond: map[engine]string{explore: "its zxids stay small"},
	})
	sequenceToken = define(change{
		name: "sequence-token", kinds: all(queueLock, readWrite), needs: all(token, removesDirectory), clashes: all(ownerBehindQueue, countedToken), breaks: all(history.Fencing),
	})
	earlyToken   = define(change{name: "early-token", kinds: mutexes, needs: all(token, countsRequests), clashes: all(countsHolds), breaks: all(history.Fencing)})
	silentSignal = define(change{name: "silent-signal", needs: all(lostSignal), clashes: all(lease), breaks: all(history.LossNotice, history.LateNotice)})
	lateSignal   = define(change{name: "late-signal", needs: all(lostSignal), clashes: all(token, onCurator), breaks: all(history.LateNotice), beyond: timeless})
)
