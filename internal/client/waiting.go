package client

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"time"

	"github.com/zksim/zksim/recipes"
)

// Wait implements recipes.Client.
func (h *Handle) Wait(limit recipes.Limit, signals ...recipes.Signal) error {
	return h.p.block(limit, signals...)
}

// Wait is Handle.Wait for the workload.
func (s *Scheduler) Wait(limit recipes.Limit, signals ...recipes.Signal) error {
	return s.block(limit, signals...)
}

// Await is Wait with no limit.
func (s *Scheduler) Await(signals ...recipes.Signal) { _ = s.block(recipes.Limit{}, signals...) }

// Sleep implements recipes.Client.
func (h *Handle) Sleep(d time.Duration) {
	timer := h.p.StartTimer(Exact, d)
	if h.p.block(recipes.Limit{Cancel: h.p.thread().interrupt}, timer) != nil {
		timer.Stop()
	}
}

// After implements recipes.Client.
func (h *Handle) After(d time.Duration) recipes.Timer {
	timer := h.p.StartTimer(Exact, d)
	timer.alarm = true
	return timer
}

// Go implements recipes.Client.
func (h *Handle) Go(f func()) recipes.Signal { return h.p.Go(f) }

// Go starts a thread from the running one.
func (s *Scheduler) Go(f func()) recipes.Signal {
	parent, t := s.thread(), s.spawn(f)
	t.owner, t.startedIn = parent.owner, parent.acquire()
	return &t.done
}

func (h *Handle) draw(kind DrawKind, n int64) int64 {
	h.p.enter()
	return h.p.draw(kind, n)
}

// Now implements recipes.Client.
func (h *Handle) Now() time.Time { return time.Unix(0, h.draw(DrawClock, math.MaxInt64)).UTC() }

// Rand implements recipes.Client.
func (h *Handle) Rand(n int) int {
	if n <= 0 {
		panic("Rand needs a positive bound")
	}
	return int(h.draw(DrawRandom, int64(n)))
}

// Jitter implements recipes.Client.
func (h *Handle) Jitter(d time.Duration) time.Duration {
	return time.Duration(h.draw(DrawJitter, int64(max(d, 1))))
}

// GUID implements recipes.Client. It takes two draws of 52 bits, which any JSON
// tool can carry exactly, and spreads them over the digits.
func (h *Handle) GUID() string {
	h.p.Looks.Identity = true
	const spread = 0x9e3779b97f4a7c15 // odd, so distinct draws stay distinct
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:8], uint64(h.draw(DrawGUID, 1<<52))*spread)
	binary.BigEndian.PutUint64(raw[8:], uint64(h.draw(DrawGUID, 1<<52))*spread)
	var digits [32]byte
	hex.Encode(digits[:], raw[:])
	return string(digits[:])
}
