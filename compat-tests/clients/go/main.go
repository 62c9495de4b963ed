// Command scenario plays the scenario through Go bindings generated from the IDL.
// Arguments: HOST PORT KEYSPACE.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	api "ilion/scenario/generated/cassandra"
)

const (
	one      = api.ConsistencyLevel_ONE
	pageSize = 3
)

var ctx = context.Background()

type scenario struct {
	*api.CassandraClient
	keyspace string
}

func main() {
	config := &thrift.TConfiguration{TBinaryStrictRead: new(true)}
	socket := thrift.NewTSocketConf(net.JoinHostPort(os.Args[1], os.Args[2]), config)
	transport := thrift.NewTFramedTransportConf(socket, config)
	check(transport.Open())
	protocol := thrift.NewTBinaryProtocolConf(transport, config)

	s := scenario{api.NewCassandraClientProtocol(transport, protocol, protocol), os.Args[3]}
	s.schema()
	s.rows()
	s.slices()
	s.counters()
	s.composites()
	s.superColumns()
}

func (s scenario) schema() {
	users, hits, events := s.family("users"), s.family("hits"), s.family("events")
	users.ColumnMetadata = []*api.ColumnDef{
		{Name: []byte("city"), ValidationClass: "UTF8Type", IndexType: new(api.IndexType_KEYS)},
	}
	hits.DefaultValidationClass = new("CounterColumnType")
	events.ComparatorType = "CompositeType(UTF8Type,LongType)"

	keyspace := api.NewKsDef()
	keyspace.Name = s.keyspace
	keyspace.StrategyClass = "SimpleStrategy"
	keyspace.StrategyOptions = map[string]string{"replication_factor": "1"}
	keyspace.CfDefs = []*api.CfDef{users, s.family("letters"), hits, events}
	must(s.SystemAddKeyspace(ctx, keyspace))
	check(s.SetKeyspace(ctx, s.keyspace))

	names := each(must(s.DescribeKeyspace(ctx, s.keyspace)).CfDefs, (*api.CfDef).GetName)
	slices.Sort(names)
	report("schema", names...)
}

func (s scenario) rows() {
	for n := 1; n <= 7; n++ {
		city := []string{"Lima", "Oslo"}[n%2]
		s.write("users", fmt.Sprint("u", n), column("name", fmt.Sprint("user", n)), column("city", city))
	}
	report("row", each(must(s.read("users", "u3", between("", ""))), pair)...)

	users := &api.ColumnParent{ColumnFamily: "users"}
	key := func(row *api.KeySlice) string { return string(row.Key) }
	report("row pages", paged(func(start string) []string {
		keys := &api.KeyRange{StartKey: []byte(start), EndKey: []byte{}, Count: pageSize}
		return each(must(s.GetRangeSlices(ctx, users, between("", ""), keys, one)), key)
	})...)

	inOslo := api.NewIndexClause()
	inOslo.Expressions = []*api.IndexExpression{
		{ColumnName: []byte("city"), Op: api.IndexOperator_EQ, Value: []byte("Oslo")},
	}
	report("index", each(must(s.GetIndexedSlices(ctx, users, inOslo, between("", ""), one)), key)...)
}

func (s scenario) slices() {
	for letter := range strings.FieldsSeq("a b c d e f g") {
		s.write("letters", "row", column(letter, strings.ToUpper(letter)))
	}
	report("slice", each(must(s.read("letters", "row", between("b", "d"))), pair)...)

	lastTwo := &api.SlicePredicate{SliceRange: &api.SliceRange{Reversed: true, Count: 2}}
	report("reversed slice", each(must(s.read("letters", "row", lastTwo)), pair)...)

	report("column pages", paged(func(start string) []string {
		page := between(start, "")
		page.SliceRange.Count = pageSize
		return each(must(s.read("letters", "row", page)), name)
	})...)

	path := &api.ColumnPath{ColumnFamily: "letters", Column: []byte("c")}
	check(s.Remove(ctx, []byte("row"), path, time.Now().UnixMicro(), one))
	letters := &api.ColumnParent{ColumnFamily: "letters"}
	report("count after delete", fmt.Sprint(must(s.GetCount(ctx, []byte("row"), letters, between("", ""), one))))

	_, err := s.read("letters", "row", between("d", "b"))
	if refusal, ok := errors.AsType[*api.InvalidRequestException](err); ok {
		report("error", refusal.Why)
	}
}

func (s scenario) counters() {
	for _, amount := range []int64{5, -2} {
		increment := &api.CounterColumn{Name: []byte("home"), Value: amount}
		check(s.Add(ctx, []byte("site"), &api.ColumnParent{ColumnFamily: "hits"}, increment, one))
	}
	path := &api.ColumnPath{ColumnFamily: "hits", Column: []byte("home")}
	report("counter", fmt.Sprint(must(s.Get(ctx, []byte("site"), path, one)).CounterColumn.Value))
}

func (s scenario) composites() {
	event := func(kind string, number uint64) *api.Column {
		long := string(binary.BigEndian.AppendUint64(nil, number))
		return column(component(kind, 0)+component(long, 0), fmt.Sprint(kind, number))
	}
	s.write("events", "log", event("a", 1), event("b", 10), event("b", 2), event("c", 1))
	found := must(s.read("events", "log", between(component("b", 0), component("b", 1))))
	report("composite", each(found, value)...)
}

func (s scenario) superColumns() {
	scores := s.family("scores")
	scores.ColumnType = "Super"
	scores.SubcomparatorType = new("UTF8Type")
	must(s.SystemAddColumnFamily(ctx, scores))

	insert := func(level string, score *api.Column) {
		parent := &api.ColumnParent{ColumnFamily: "scores", SuperColumn: []byte(level)}
		check(s.Insert(ctx, []byte("u1"), parent, score, one))
	}
	insert("level1", column("gold", "3"))
	insert("level2", column("time", "37"))
	insert("level2", column("gold", "8"))
	path := &api.ColumnPath{ColumnFamily: "scores", SuperColumn: []byte("level2")}
	report("super column", each(must(s.Get(ctx, []byte("u1"), path, one)).SuperColumn.Columns, pair)...)
}

func (s scenario) family(name string) *api.CfDef {
	family := api.NewCfDef()
	family.Keyspace, family.Name = s.keyspace, name
	family.ComparatorType = "UTF8Type"
	family.KeyValidationClass = new("UTF8Type")
	family.DefaultValidationClass = new("UTF8Type")
	return family
}

func (s scenario) write(family, key string, columns ...*api.Column) {
	mutations := each(columns, func(column *api.Column) *api.Mutation {
		return &api.Mutation{ColumnOrSupercolumn: &api.ColumnOrSuperColumn{Column: column}}
	})
	check(s.BatchMutate(ctx, map[string]map[string][]*api.Mutation{key: {family: mutations}}, one))
}

func (s scenario) read(family, key string, predicate *api.SlicePredicate) ([]*api.Column, error) {
	found, err := s.GetSlice(ctx, []byte(key), &api.ColumnParent{ColumnFamily: family}, predicate, one)
	return each(found, (*api.ColumnOrSuperColumn).GetColumn), err
}

func column(name, value string) *api.Column {
	return &api.Column{Name: []byte(name), Value: []byte(value), Timestamp: new(time.Now().UnixMicro())}
}

func between(start, finish string) *api.SlicePredicate {
	return &api.SlicePredicate{
		SliceRange: &api.SliceRange{Start: []byte(start), Finish: []byte(finish), Count: 100},
	}
}

func component(value string, end byte) string {
	length := binary.BigEndian.AppendUint16(nil, uint16(len(value)))
	return string(append(append(length, value...), end))
}

// paged joins the pages. A start is inclusive, so each repeats the last name of the one before.
func paged(pageFrom func(start string) []string) []string {
	page := pageFrom("")
	all := slices.Clone(page)
	for len(page) == pageSize {
		page = pageFrom(page[pageSize-1])
		all = append(all, page[1:]...)
	}
	return all
}

func name(column *api.Column) string  { return string(column.Name) }
func value(column *api.Column) string { return string(column.Value) }
func pair(column *api.Column) string  { return name(column) + "=" + value(column) }

func report(step string, words ...string) {
	fmt.Printf("%s: %s\n", step, strings.Join(words, " "))
}

func each[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
