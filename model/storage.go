package model

// A large search has millions of nodes and local states. They are kept as numbers in flat arrays, which the garbage collector need not read.

const chunkBits = 11

// array grows without moving its items. They are numbered from 0.
type array[T any] struct {
	chunks []*[1 << chunkBits]T
	len    uint32
}

func (a *array[T]) at(i uint32) *T { return &a.chunks[i>>chunkBits][i%(1<<chunkBits)] }

func (a *array[T]) add(item T) (i uint32) {
	if int(a.len>>chunkBits) == len(a.chunks) {
		a.chunks = append(a.chunks, new([1 << chunkBits]T))
	}
	*a.at(a.len) = item
	a.len++
	return a.len - 1
}

// itemOf returns an item of a list, which it lengthens if it must.
func itemOf[T any](list *[]T, i uint32) *T {
	if int(i) >= len(*list) {
		*list = append(*list, make([]T, int(i)+1-len(*list))...)
	}
	return &(*list)[i]
}

// interned gives each distinct key one value, numbered from 0.
type interned[K comparable, V any] struct{ values map[K]V }

func (in *interned[K, V]) get(key K, build func(id int) V) V {
	value, ok := in.values[key]
	if !ok {
		if in.values == nil {
			in.values = map[K]V{}
		}
		value = build(len(in.values))
		in.values[key] = value
	}
	return value
}

func number(id int) int { return id + 1 }

// catalog is like interned, but also finds a value by its number.
type catalog[K comparable, V any] struct {
	numbers map[K]uint32
	values  []V
}

func (c *catalog[K, V]) number(key K, build func(id uint32) V) uint32 {
	id, ok := c.numbers[key]
	if !ok {
		if c.numbers == nil {
			c.numbers = map[K]uint32{}
		}
		id = uint32(len(c.values))
		c.numbers[key], c.values = id, append(c.values, build(id))
	}
	return id
}

func (c *catalog[K, V]) get(key K, build func(id uint32) V) V {
	id := c.number(key, build)
	return c.values[id]
}

// encoded is catalog.get for a key in memory that is about to be reused. It copies the key only if it is new.
func encoded[V any](c *catalog[string, V], key []byte, build func(id uint32) V) V {
	if id, ok := c.numbers[string(key)]; ok {
		return c.values[id]
	}
	return c.get(string(key), build)
}
