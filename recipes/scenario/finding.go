package scenario

// FailureID names the cause of a failure, such as "orphan/create-reply-lost". It is the same from seed to seed.
type FailureID string

// Finding is one of the distinct failures of a result.
type Finding struct {
	ID FailureID
	// Seed is the lowest at which a search met it, and Runs is how many runs the search had made by then.
	Seed, Runs int64
	// Accepted is set if the scenario lets it through.
	Accepted bool
	// Run shows it.
	Run *Run
	// Attempts and Reproduced are as in a [Result].
	Attempts, Reproduced int
}
