package live

// choices counts through every way to make a series of choices, the last one first.
type choices struct {
	made []struct{ value, of int }
	used int
}

func (c *choices) next(n int) int {
	if n == 1 {
		return 0
	}
	if c.used == len(c.made) {
		c.made = append(c.made, struct{ value, of int }{0, n})
	}
	c.used++
	return c.made[c.used-1].value
}

// advance reports whether there is another way.
func (c *choices) advance() bool {
	for i := c.used - 1; i >= 0; i-- {
		c.made[i].value++
		if c.made[i].value < c.made[i].of {
			c.made, c.used = c.made[:i+1], 0
			return true
		}
	}
	return false
}
