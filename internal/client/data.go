package client

import (
	"bytes"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Create implements recipes.Client.
func (h *Handle) Create(path string, data []byte, flags int32) (string, error) {
	call, err := h.do(&znode.Request{Op: znode.Create, Path: path, Data: bytes.Clone(data), Flags: flags})
	if err != nil {
		return "", err
	}
	return call.reply.Path, nil
}

// Delete implements recipes.Client.
func (h *Handle) Delete(path string, version int32) error {
	_, err := h.do(&znode.Request{Op: znode.Delete, Path: path, Version: version})
	return err
}

// Set implements recipes.Client.
func (h *Handle) Set(path string, data []byte, version int32) (recipes.Stat, error) {
	call, err := h.do(&znode.Request{Op: znode.SetData, Path: path, Data: bytes.Clone(data), Version: version})
	if err != nil {
		return nil, err
	}
	return call, nil
}

// Sync implements recipes.Client.
func (h *Handle) Sync(path string) error {
	_, err := h.do(&znode.Request{Op: znode.Sync, Path: path})
	return err
}

var multiOps = [...]znode.Op{
	recipes.OpCreate: znode.Create, recipes.OpDelete: znode.Delete, recipes.OpSet: znode.SetData, recipes.OpCheck: znode.Check,
}

// Multi implements recipes.Client.
func (h *Handle) Multi(ops ...recipes.Op) ([]recipes.OpResult, error) {
	request := znode.Request{Op: znode.Multi, Ops: h.p.pool.ops.Make(len(ops))}
	for i := range ops {
		op, to := &ops[i], &request.Ops[i]
		to.Op, to.Path, to.Data, to.Flags, to.Version = multiOps[op.Kind], op.Path, bytes.Clone(op.Data), op.Flags, op.Version
	}
	call, err := h.do(&request)
	if err != nil {
		return nil, err
	}
	results := make([]recipes.OpResult, len(call.reply.Results))
	for i := range results {
		result := &call.reply.Results[i]
		results[i].Path, results[i].Err = result.Path, result.Err.Err()
	}
	return results, call.reply.Failure().Err()
}

// Exists implements recipes.Client.
func (h *Handle) Exists(path string) (bool, recipes.Stat, error) {
	exists, stat, _, err := h.exists(path, false)
	return exists, stat, err
}

// ExistsW implements recipes.Client.
func (h *Handle) ExistsW(path string) (bool, recipes.Stat, recipes.Watch, error) {
	return h.exists(path, true)
}

func (h *Handle) exists(path string, watch bool) (bool, recipes.Stat, recipes.Watch, error) {
	call, err := h.do(&znode.Request{Op: znode.Exists, Path: path, Watch: watch})
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return false, nil, nil, err
	}
	return err == nil, call, call.watch, nil
}

// Get implements recipes.Client.
func (h *Handle) Get(path string) ([]byte, recipes.Stat, error) {
	data, stat, _, err := h.get(path, false)
	return data, stat, err
}

// GetW implements recipes.Client.
func (h *Handle) GetW(path string) ([]byte, recipes.Stat, recipes.Watch, error) {
	return h.get(path, true)
}

func (h *Handle) get(path string, watch bool) ([]byte, recipes.Stat, recipes.Watch, error) {
	call, err := h.do(&znode.Request{Op: znode.GetData, Path: path, Watch: watch})
	if err != nil {
		return nil, nil, nil, err
	}
	return bytes.Clone(call.reply.Node.Data()), call, call.watch, nil
}

// Children implements recipes.Client.
func (h *Handle) Children(path string) ([]string, recipes.Stat, error) {
	names, stat, _, err := h.children(path, false)
	return names, stat, err
}

// ChildrenW implements recipes.Client.
func (h *Handle) ChildrenW(path string) ([]string, recipes.Stat, recipes.Watch, error) {
	return h.children(path, true)
}

func (h *Handle) children(path string, watch bool) ([]string, recipes.Stat, recipes.Watch, error) {
	call, err := h.do(&znode.Request{Op: znode.GetChildren, Path: path, Watch: watch})
	if err != nil {
		return nil, nil, nil, err
	}
	return call.reply.Node.AppendChildren(nil), call, call.watch, nil
}

// Survey implements recipes.Client.
func (h *Handle) Survey(path string, rule recipes.Rule) (recipes.Answer, error) {
	answer, _, err := h.survey(path, rule, false)
	return answer, err
}

// SurveyW implements recipes.Client.
func (h *Handle) SurveyW(path string, rule recipes.Rule) (recipes.Answer, recipes.Watch, error) {
	return h.survey(path, rule, true)
}

func (h *Handle) survey(path string, rule recipes.Rule, watch bool) (recipes.Answer, recipes.Watch, error) {
	dir, own := znode.Split(path)
	call, err := h.doThrough(&znode.Request{Op: znode.GetChildren, Path: dir, Watch: watch}, rule, own)
	if err != nil {
		return recipes.Answer{}, nil, err
	}
	pool := h.p.pool
	pool.names = call.reply.Node.AppendChildren(pool.names[:0])
	return rule(pool.names, own), call.watch, nil
}
