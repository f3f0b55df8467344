package scenario

// Placements are the faults that a search tries in turn: each kind at each step of the lock's and, on request, each pair.
type Placements struct {
	// Steps counts those of runs without faults. The second fault of a pair also comes at those that the first has revealed.
	Steps   int `json:"steps"`
	Singles int `json:"singles"`
	Pairs   int `json:"pairs"`
	// Seeds is how many consecutive seeds it takes to try them all.
	Seeds int64 `json:"seeds"`
	// Tried has a bit for each, singles first.
	Tried []byte `json:"tried,omitempty"`
}

// Mark notes that the placement with that number has been tried.
func (p *Placements) Mark(number int) {
	p.grow(number/8 + 1)
	p.Tried[number/8] |= 1 << (number % 8)
}

// Add adds what another part of the same search has tried.
func (p *Placements) Add(other *Placements) {
	if other.Singles > 0 {
		p.Steps, p.Singles, p.Pairs, p.Seeds = other.Steps, other.Singles, other.Pairs, other.Seeds
	}
	p.grow(len(other.Tried))
	for i, bits := range other.Tried {
		p.Tried[i] |= bits
	}
}

func (p *Placements) grow(length int) {
	p.Tried = append(p.Tried, make([]byte, max(length-len(p.Tried), 0))...)
}

// Count is how many of the singles, and of the pairs, have been tried.
func (p *Placements) Count() (singles, pairs int) {
	for number := range 8 * len(p.Tried) {
		switch {
		case p.Tried[number/8]>>(number%8)&1 == 0:
		case number < p.Singles:
			singles++
		default:
			pairs++
		}
	}
	return singles, pairs
}
