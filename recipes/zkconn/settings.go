package zkconn

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// settings reads from a zk.Conn's fields what it has no methods for.
type settings struct{ *zk.Conn }

func (s settings) field(name string) reflect.Value {
	return reflect.ValueOf(s.Conn).Elem().FieldByName(name)
}

// sessionTimeout is what the server has granted. Call it just after State has reported a session.
func (s settings) sessionTimeout() time.Duration {
	const defaultLeast = 4 * time.Second // should a later go-zookeeper lack the field
	millis := s.field("sessionTimeoutMs")
	if !millis.CanInt() {
		return defaultLeast
	}
	timeout := time.Duration(millis.Int()) * time.Millisecond
	s.Server() // this takes a mutex, which orders the read before the next handshake's write
	return timeout
}

// addresses are those that the connection will dial. They are unknown if it has a HostProvider of the program's own.
func (s settings) addresses() (all []string) {
	provider := s.field("hostProvider")
	if provider.Kind() != reflect.Interface || provider.Elem().Type() != reflect.TypeFor[*zk.DNSHostProvider]() {
		return nil
	}
	if servers := provider.Elem().Elem().FieldByName("servers"); servers.Kind() == reflect.Slice {
		for _, server := range servers.Seq2() {
			all = append(all, server.String())
		}
	}
	return all
}

// ErrChroot is wrapped by the error of using a connection that has an address such as zk1:2181/app.
// go-zookeeper would fail to dial that one, and would use the others without the chroot.
var ErrChroot = errors.New("zkconn: go-zookeeper takes no chroot")

func checkAddress(address string) error {
	_, port, _ := net.SplitHostPort(address) // the port is empty if the address is of some other kind
	if _, chroot, found := strings.Cut(port, "/"); found {
		return fmt.Errorf("%w: take /%s off the address %s, and put it in front of the lock's path", ErrChroot, chroot, address)
	}
	return nil
}
