package choice

// Enumeration makes a series of choices in every possible way, like an odometer. The zero value makes them all 0.
type Enumeration struct {
	made []struct{ value, of int }
	used int
}

// Next chooses a number in [0, n).
func (e *Enumeration) Next(n int) int {
	if e.used == len(e.made) {
		e.made = append(e.made, struct{ value, of int }{0, n})
	}
	e.used++
	return e.made[e.used-1].value
}

// Advance starts the series again, and reports whether there is another way to make it.
func (e *Enumeration) Advance() bool {
	for i := e.used - 1; i >= 0; i-- {
		if e.made[i].value++; e.made[i].value < e.made[i].of {
			e.made, e.used = e.made[:i+1], 0
			return true
		}
	}
	return false
}
