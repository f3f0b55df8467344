package znode

import "github.com/zksim/zksim/recipes/protocol"

// These types are public because saved runs hold them. They are named here too, so that an engine needs one import.
//
//nolint:revive // package protocol documents each
type (
	Zxid      = protocol.Zxid
	SessionID = protocol.SessionID
	Op        = protocol.Op
	Request   = protocol.Request
	Terms     = protocol.Terms
	Code      = protocol.Code
	EventType = protocol.EventType
	Event     = protocol.Event
	WatchKind = protocol.WatchKind
	Watch     = protocol.Watch
	WatchList = protocol.WatchList
)

// The values of those types.
const (
	NoOp                    = protocol.NoOp
	Exists                  = protocol.Exists
	GetData                 = protocol.GetData
	GetChildren             = protocol.GetChildren
	Sync                    = protocol.Sync
	SetWatches              = protocol.SetWatches
	ResumeSession           = protocol.ResumeSession
	Create                  = protocol.Create
	Delete                  = protocol.Delete
	SetData                 = protocol.SetData
	Check                   = protocol.Check
	Multi                   = protocol.Multi
	CreateSession           = protocol.CreateSession
	CloseSession            = protocol.CloseSession
	SweepContainer          = protocol.SweepContainer
	SetCounter              = protocol.SetCounter
	CheckWatches            = protocol.CheckWatches
	RemoveWatches           = protocol.RemoveWatches
	AddWatch                = protocol.AddWatch
	GetACL                  = protocol.GetACL
	SetACL                  = protocol.SetACL
	GetEphemerals           = protocol.GetEphemerals
	GetAllChildrenNumber    = protocol.GetAllChildrenNumber
	MultiRead               = protocol.MultiRead
	WhoAmI                  = protocol.WhoAmI
	PersistentMode          = protocol.PersistentMode
	RecursiveMode           = protocol.RecursiveMode
	OK                      = protocol.OK
	NoNode                  = protocol.NoNode
	NodeExists              = protocol.NodeExists
	BadVersion              = protocol.BadVersion
	NotEmpty                = protocol.NotEmpty
	NoChildrenForEphemerals = protocol.NoChildrenForEphemerals
	BadArguments            = protocol.BadArguments
	RuntimeInconsistency    = protocol.RuntimeInconsistency
	NoWatcher               = protocol.NoWatcher
	NoAuth                  = protocol.NoAuth
	InvalidACL              = protocol.InvalidACL
	Unimplemented           = protocol.Unimplemented
	ConnectionLoss          = protocol.ConnectionLoss
	NoServer                = protocol.NoServer
	SessionExpired          = protocol.SessionExpired
	SessionMoved            = protocol.SessionMoved
	SocketError             = protocol.SocketError
	NoEvent                 = protocol.NoEvent
	NodeCreated             = protocol.NodeCreated
	NodeDeleted             = protocol.NodeDeleted
	NodeDataChanged         = protocol.NodeDataChanged
	NodeChildrenChanged     = protocol.NodeChildrenChanged
	DataWatch               = protocol.DataWatch
	ExistWatch              = protocol.ExistWatch
	ChildWatch              = protocol.ChildWatch
)
