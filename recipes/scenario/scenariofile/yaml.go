package scenariofile

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
)

const (
	maxItems = 1000
	// maxTokens is enough for the longest plan.
	maxTokens = 50 * maxItems
)

// mayBeZero are the optional keys for which zero means what it says.
var mayBeZero = []string{"first-sequence", "first-zxid", "at", "jitter", "max-faults", "observers", "seed", "workers"}

// parseYAML returns the one document in text.
func parseYAML(text string) (body ast.Node, err error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("this is not text; save it as UTF-8")
	}
	// Text that is pasted from a web page often has no-break spaces.
	tokens := lexer.Tokenize(strings.NewReplacer("\r\n", "\n", "\u00a0", " ").Replace(text))
	if err := checkSize(tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, yamlError(err)
	}
	for _, doc := range parsed.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case body != nil:
			return nil, errorAt(doc.Body, errors.New("a second document starts here; a file holds one scenario"))
		default:
			body = doc.Body
		}
	}
	if body == nil {
		return nil, errors.New(`the file is empty; a scenario needs at least "recipe: NAME"`)
	}
	return body, nil
}

// checkSize comes before the parser, whose cost grows with the square of the
// depth, and of the number of keys.
func checkSize(tokens token.Tokens) error {
	if len(tokens) > maxTokens {
		return fmt.Errorf("a scenario may have at most %d YAML tokens", maxTokens)
	}
	var brackets, dashes int
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType:
			dashes++
		}
		if brackets+dashes > maxDepth {
			return field.AtLine(t.Position.Line, errTooDeep)
		}
		if t.Next != nil && t.Next.Position.Line != t.Position.Line {
			dashes = 0
		}
	}
	return nil
}

func yamlError(err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return err
	}
	message := syntax.GetMessage()
	if strings.Contains(message, "\t") {
		message = "indent with spaces, not tabs"
	}
	return field.AtLine(syntax.GetToken().Position.Line, errors.New("bad YAML: "+message))
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

func errorAt(node ast.Node, err error) error { return field.AtLine(lineOf(node), err) }

// yamlChecker checks a document against the schema. It also removes aliases, merges, tags and odd spellings, so that the decoder has
// nothing to guess.
type yamlChecker struct {
	*scenario.Source
	anchors map[string]ast.Node
	// visited counts values, each as often as aliases repeat it.
	visited int
}

func (c *yamlChecker) check(node ast.Node, at position) (ast.Node, error) {
	c.visited++
	if c.visited > maxTokens {
		return nil, at.errorf("aliases make this more than %d values", maxTokens)
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		// An anchor is known only once it is complete, so none can contain itself.
		value, err := c.check(node.Value, at)
		c.anchors[node.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		if c.anchors[name] == nil {
			return nil, at.errorf("no anchor &%s comes before this alias", name)
		}
		return c.check(c.anchors[name], at)
	case *ast.TagNode:
		return c.check(node.Value, at)
	case *ast.LiteralNode:
		return c.check(node.Value, at)
	case nil, *ast.NullNode:
		return nil, at.errorf("has no value; give one, or leave it out")
	case *ast.MappingNode:
		return node, c.mapping(node, at)
	case *ast.SequenceNode:
		return node, c.sequence(node, at)
	case ast.ScalarNode:
		text, err := plainScalar(strings.TrimSpace(node.GetToken().Value), at)
		plain := token.New(text, text, node.GetToken().Position)
		switch {
		case err != nil:
			return nil, err
		case at.typ.Kind() == reflect.Bool:
			return ast.Bool(plain), nil
		case reflect.Zero(at.typ).CanInt() && !at.isDuration():
			return ast.Integer(plain), nil
		default:
			return ast.String(plain), nil
		}
	default:
		return nil, at.mismatch("something else")
	}
}

func (c *yamlChecker) mapping(node *ast.MappingNode, at position) error {
	if at.typ.Kind() != reflect.Struct {
		return at.mismatch("keys")
	}
	var own, merged []*ast.MappingValueNode
	seen := map[string]bool{}
	for _, entry := range node.Values {
		if entry.Key.IsMergeKey() {
			base, err := c.check(entry.Value, at)
			if err != nil {
				return err
			}
			merged = append(merged, base.(*ast.MappingNode).Values...) // only keys pass for a struct
			continue
		}
		inner, err := at.entry(entry.Key.GetToken().Value, seen)
		if err != nil {
			return errorAt(entry.Key, err)
		}
		c.Lines[inner.path] = lineOf(entry.Key)
		entry.Key = ast.String(token.New(inner.key, inner.key, entry.Key.GetToken().Position))
		if entry.Value, err = c.check(entry.Value, inner); err != nil {
			return err
		}
		own = append(own, entry)
	}
	for _, entry := range merged {
		if key := entry.Key.GetToken().Value; !seen[key] {
			own, seen[key] = append(own, entry), true
		}
	}
	node.Values = own
	return nil
}

func (c *yamlChecker) sequence(node *ast.SequenceNode, at position) (err error) {
	switch {
	case at.typ.Kind() != reflect.Slice:
		return at.mismatch("a list")
	case len(node.Values) == 0 && at.key == "faults":
		return at.errorf(`the list is empty; write "none" for no faults`)
	case len(node.Values) == 0:
		return at.errorf("the list is empty; fill it, or leave it out")
	case len(node.Values) > maxItems:
		return at.errorf("a list may have at most %d items, not %d", maxItems, len(node.Values))
	}
	for i := 0; i < len(node.Values) && err == nil; i++ {
		item := at.item(i)
		c.Lines[item.path] = lineOf(node.Values[i])
		node.Values[i], err = c.check(node.Values[i], item)
	}
	return err
}

// plainScalar checks a value's text, and respells it as the decoder expects.
func plainScalar(text string, at position) (string, error) {
	var number int64
	switch kind := at.typ.Kind(); {
	case text == "":
		return "", at.errorf("is empty; give a value, or leave it out")
	case strings.ContainsRune(text, utf8.RuneError):
		return "", at.errorf("%.40q is not UTF-8; save the file as that", text)
	case at.isText() || kind == reflect.Slice && at.item(0).isText():
		if word, ok := reflect.New(at.typ).Interface().(encoding.TextUnmarshaler); ok {
			if err := word.UnmarshalText([]byte(text)); err != nil {
				return "", at.errorf("%w", err)
			}
		}
		return text, nil
	case kind == reflect.Bool && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return strings.ToLower(text), nil
	case at.isDuration():
		duration, err := time.ParseDuration(strings.ToLower(text))
		if err != nil {
			return "", at.errorf("%.40q is not a duration, which is a number and its unit, such as 500ms, 6s or 2m", text)
		}
		number, text = int64(duration), duration.String()
	case reflect.Zero(at.typ).CanInt():
		// In decimal, where YAML would take 010 for eight.
		var err error
		if number, err = strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, at.typ.Bits()); errors.Is(err, strconv.ErrRange) {
			return "", at.errorf("%.40s is far out of range", text)
		} else if err != nil {
			return "", at.mismatch(fmt.Sprintf("%.40q", text))
		}
		text = strconv.FormatInt(number, 10)
	default:
		return "", at.mismatch(fmt.Sprintf("%.40q", text))
	}
	if number == 0 && at.optional && !slices.Contains(mayBeZero, at.key) {
		return "", at.errorf("cannot be zero")
	}
	return text, nil
}
