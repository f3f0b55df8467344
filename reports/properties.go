package reports

import "github.com/zksim/zksim/history"

// meanings say what it is for each property to fail, for a reader who has not met its name.
var meanings = map[history.Property]string{
	history.Exclusion:  "More clients hold the lock, or lead, than it allows, and the session of each is alive.",
	history.Resource:   "The data that the lock protects goes wrong. Only a workload with such data can show this.",
	history.Fencing:    "A holder's token is no higher than that of the holder before it. Only a lock with tokens can show this.",
	history.LossNotice: "A holder's session or node has gone, and it is never told. Only a lock with a lost signal can show this.",
	history.LateNotice: "A holder that is cut off is not told before the next takes over. Only a lock with a lost signal and no token can show this.",
	history.Panic:      "The code panics, or gives an error that no fault explains.",
	history.Orphan:     "A node stays in a live session after its acquire is over, where it can keep others waiting.",
	history.Progress:   "With no fault in force, a client never finishes, or sleeps though the lock has room for it.",
	history.Deadline:   "An acquire ignores its time limit or its cancellation, or gives up early. Only a lock that takes a limit can show this.",
	history.Fairness:   "A newcomer overtakes a waiter. This is checked only if the lock promises to be fair.",
	history.Herd:       "One release wakes several waiters. This is checked only if the lock promises that it does not.",
	history.Leak:       "A session leaves more watches on the servers with every acquire.",
}
