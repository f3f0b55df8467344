package znode

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// clientAddress is that of every client, as an ACL with the scheme ip sees it.
var clientAddress = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Logins are those that one connection has made. A nil Logins has none. They never change, so a call keeps those that it was sent with.
type Logins struct {
	earlier *Logins
	// secret is "user:password", and id is the user with the hash of that.
	secret, id string
}

// With adds a digest login.
func (l *Logins) With(secret string) *Logins {
	user, _, _ := strings.Cut(secret, ":")
	hash := sha1.Sum([]byte(secret))
	id := user + ":" + base64.StdEncoding.EncodeToString(hash[:])
	if slices.Contains(l.ids(), id) {
		return l
	}
	return &Logins{l, secret, id}
}

// String keeps the passwords out of whatever prints a call.
func (l *Logins) String() string { return strings.Join(l.users(), ", ") }

// SecretsSince lists the logins that have been added to earlier, for a real server.
func (l *Logins) SecretsSince(earlier *Logins) []string {
	if l == earlier || l == nil {
		return nil
	}
	return append(l.earlier.SecretsSince(earlier), l.secret)
}

func (l *Logins) ids() []string {
	if l == nil {
		return nil
	}
	return append(l.earlier.ids(), l.id)
}

func (l *Logins) users() []string {
	users := l.ids()
	for i := range users {
		users[i], _, _ = strings.Cut(users[i], ":")
	}
	return users
}

var openACL = zk.WorldACL(zk.PermAll)

// TermsOf returns those of a request on the wire.
func TermsOf(acl []zk.ACL, ttl int64) *Terms {
	if ttl == 0 && slices.Equal(acl, openACL) {
		return nil
	}
	return &Terms{ACL: acl, TTL: ttl}
}

// nodeTerms are those of a node that has other than the defaults.
type nodeTerms struct {
	Terms
	// version counts the changes to the ACL.
	version int32
}

var defaultTerms = nodeTerms{Terms: Terms{ACL: openACL}}

func (n *Node) termsOrDefault() nodeTerms {
	if n.terms == nil {
		return defaultTerms
	}
	return *n.terms
}

// ACL is the node's, which the caller must not change.
func (n *Node) ACL() []zk.ACL { return n.termsOrDefault().ACL }

// WithACL returns a copy of the node that has that ACL, at that version.
func (n *Node) WithACL(acl []zk.ACL, version int32) *Node {
	changed, c := *n, *n.content
	c.terms = &nodeTerms{Terms{ACL: acl, TTL: n.termsOrDefault().TTL}, version}
	changed.content = &c
	return &changed
}

// allows reports whether the node's ACL gives a client any of some permissions.
func (n *Node) allows(logins *Logins, permissions int32) bool {
	return n.terms == nil || slices.ContainsFunc(n.terms.ACL, func(entry zk.ACL) bool {
		return entry.Perms&permissions != 0 && logins.match(entry)
	})
}

func (l *Logins) match(entry zk.ACL) bool {
	switch entry.Scheme {
	case "digest":
		return slices.Contains(l.ids(), entry.ID)
	case "ip":
		network, valid := parseNetwork(entry.ID)
		return valid && network.Contains(clientAddress)
	default:
		return true // world:anyone, since no other is ever stored
	}
}

func parseNetwork(id string) (network netip.Prefix, valid bool) {
	if !strings.Contains(id, "/") {
		id += "/32"
	}
	network, err := netip.ParsePrefix(id)
	return network, err == nil && network.Addr().Is4()
}

// resolveACL returns the ACL to store for the one that a request gives, in which the scheme auth stands for the client's own logins.
func resolveACL(terms *Terms, logins *Logins) (resolved []zk.ACL, valid bool) {
	if terms == nil {
		return openACL, true
	}
	for i, entry := range terms.ACL {
		switch {
		case slices.Contains(terms.ACL[:i], entry):
		case entry.Scheme == "auth" && logins != nil:
			for _, id := range logins.ids() {
				resolved = append(resolved, zk.ACL{Perms: entry.Perms, Scheme: "digest", ID: id})
			}
		case isValid(entry):
			resolved = append(resolved, entry)
		default:
			return nil, false
		}
	}
	return resolved, len(resolved) > 0
}

func isValid(entry zk.ACL) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "digest":
		return strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case "ip":
		_, valid := parseNetwork(entry.ID)
		return valid
	default:
		return false
	}
}

// withoutHashes is the node as getACL shows it to a client that may not change its ACL.
func (n *Node) withoutHashes() *Node {
	terms := n.termsOrDefault()
	acl := slices.Clone(terms.ACL)
	for i, entry := range acl {
		if user, _, _ := strings.Cut(entry.ID, ":"); entry.Scheme == "digest" {
			acl[i].ID = user + ":x"
		}
	}
	return n.WithACL(acl, terms.version)
}

// guardedChange is one of a write's changes, whose node or parent has an ACL. Since 3.8.4, and in Debian's 3.8.0, only a client that may read a node hears of it.
type guardedChange struct {
	earlier *guardedChange
	// index is its place among the write's changes. parent is nil if that has not changed.
	index        int
	node, parent *Node
}

// Audible removes the events that a client may not hear of, from those of the write's change with that index. Their watches are used up all the same.
func (r *Reply) Audible(index int, events []Event, logins *Logins) []Event {
	for g := r.guarded; g != nil; g = g.earlier {
		if g.index == index {
			return slices.DeleteFunc(events, func(e Event) bool {
				if e.Type == NodeChildrenChanged {
					return !g.parent.allows(logins, zk.PermRead)
				}
				return !g.node.allows(logins, zk.PermRead)
			})
		}
	}
	return events
}
