//go:build live

package verdicts

func init() { thorough = true }
