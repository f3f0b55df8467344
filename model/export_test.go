package model

// SkipAudit lets a wrong Checkpoint or a folded loop go unnoticed.
func (e *Exploration) SkipAudit() { e.unaudited = true }
