package model

// limbo is a list of writes from broken connections that may still commit, oldest
// first; nil is empty. Those of one session commit in order or not at all.
type limbo struct {
	call    *call
	session ordinal
	rest    *limbo
}

func (t *table) limboCell(cell limbo) *limbo {
	return t.limbos.get(cell, func(int) *limbo { return &cell })
}

func (t *table) appendLimbo(list *limbo, c *call, session ordinal) *limbo {
	if list == nil {
		return t.limboCell(limbo{c, session, nil})
	}
	return t.limboCell(limbo{list.call, list.session, t.appendLimbo(list.rest, c, session)})
}

// dropLimbo removes a session's writes up to and including last, or all of them if that is nil.
func (t *table) dropLimbo(list *limbo, session ordinal, last *limbo) *limbo {
	switch {
	case list == nil:
		return nil
	case list == last:
		return list.rest
	case list.session == session:
		return t.dropLimbo(list.rest, session, last)
	default:
		return t.limboCell(limbo{list.call, list.session, t.dropLimbo(list.rest, session, last)})
	}
}

// strandings lists the situations that a connection's end can leave, when the
// first sent of the calls have gone out on it. In the n'th, from 0, the first n
// writes among those that have no answer may still commit.
func (t *table) strandings(l *local, sent int) []situation {
	s := l.situation
	all := []situation{s}
	for i := int(l.served); i < sent && l.link == connected; i++ {
		if c := l.node.calls[i]; c.request.Op.IsWrite() {
			s.limbo = t.appendLimbo(s.limbo, c, s.session)
			all = append(all, s)
		}
	}
	return all
}
