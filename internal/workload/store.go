package workload

import "fmt"

// Store is the data that the lock protects. It is outside ZooKeeper, and honours
// tokens: each operation that brings one raises a fence against lower ones.
type Store struct {
	counter, stock, orders, tickets int
	// supply is how many tickets there were.
	supply int
	fence  int64
}

// NewStore returns the store for a run of that many rounds in all. Tickets run
// out half-way, so that the last one is fought over while faults still strike.
func NewStore(rounds int) Store {
	const ampleStock = 1000
	tickets := max(rounds/2, 1)
	return Store{stock: ampleStock + 2*rounds, tickets: tickets, supply: tickets}
}

// StoreOpKind is the kind of a StoreOp.
type StoreOpKind uint8

// The kinds. A write stores what the client worked out from the value that it read.
const (
	ReadCounter StoreOpKind = iota
	WriteCounter
	ReadStock
	WriteStock
	CountTickets
	SellTicket
)

// StoreOp is one operation on the store.
type StoreOp struct {
	Kind     StoreOpKind
	Value    int
	Token    int64
	HasToken bool
}

// StoreResult is its outcome.
type StoreResult struct {
	// Refused says that the token was too old, and nothing happened.
	Refused bool
	Value   int
	// Damage, if not empty, says how the operation has corrupted the data.
	Damage string
}

// Apply carries out an operation.
func (s *Store) Apply(op StoreOp) (result StoreResult) {
	if op.HasToken {
		if op.Token < s.fence {
			return StoreResult{Refused: true}
		}
		s.fence = op.Token
	}
	switch op.Kind {
	case ReadCounter:
		result.Value = s.counter
	case WriteCounter:
		if op.Value != s.counter+1 {
			result.Damage = fmt.Sprintf("loses an update: it writes %d to a counter that stands at %d", op.Value, s.counter)
		}
		s.counter = op.Value
	case ReadStock:
		result.Value = s.stock
	case WriteStock:
		s.orders++
		if op.Value != s.stock-1 {
			result.Damage = fmt.Sprintf("makes order %d, and the stock does not add up: it writes %d over %d", s.orders, op.Value, s.stock)
		}
		s.stock = op.Value
	case CountTickets:
		result.Value = s.tickets
	case SellTicket:
		result.Value = s.tickets
		if s.tickets <= 0 {
			result.Damage = fmt.Sprintf("oversells: %d tickets are sold, of %d", s.supply-s.tickets+1, s.supply)
		}
		s.tickets--
	}
	return result
}

// Describe is the operation as a story tells it.
func (op StoreOp) Describe(result StoreResult) string {
	switch {
	case result.Refused:
		return "is refused by the store for its old token"
	case op.Kind == WriteCounter || op.Kind == WriteStock:
		return fmt.Sprintf("writes %d", op.Value)
	case op.Kind == CountTickets:
		return fmt.Sprintf("finds %d of the tickets left", result.Value)
	case op.Kind == SellTicket:
		return fmt.Sprintf("sells ticket number %d", result.Value)
	default:
		return fmt.Sprintf("reads %d", result.Value)
	}
}
