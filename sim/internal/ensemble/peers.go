package ensemble

// peerConn is an election connection. Two servers that dial each other at once
// have two; each sends on the newer one that it knows, and reads both.
type peerConn struct {
	peer *peer
	end  *End
}

func (p *peer) send(b ballot) {
	s := p.election.server
	p.sent = b
	if p.end == nil {
		conn := p.newConn(nil)
		conn.end = s.e.net.Dial(&s.Node, &s.e.Server(p.id).Node, conn)
		p.end = conn.end
	}
	p.end.Send(Message{
		Kind: Vote, From: s.id, Role: b.role, Round: b.round, Leader: b.id, Epoch: b.epoch, Zxid: b.zxid,
	})
}

func (el *election) accept(end *End, from ID) *peerConn {
	p := &el.peers[from]
	missed := p.end == nil && p.sent.role != Down
	p.end = end
	if missed {
		p.send(p.sent)
	}
	return p.newConn(end)
}

func (p *peer) newConn(end *End) *peerConn {
	conn := p.election.server.e.memory.peerConns.New()
	conn.peer, conn.end = p, end
	return conn
}

func (c *peerConn) Receive(m *Message) {
	c.peer.election.receive(c.peer, ballot{candidate{m.Leader, m.Epoch, m.Zxid}, m.Round, m.Role})
}

func (c *peerConn) Closed() {
	if c.peer.end == c.end {
		c.peer.end = nil
	}
}
