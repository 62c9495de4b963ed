# The scenario through Perl bindings generated from the IDL. Arguments: HOST PORT KEYSPACE.
package main;

use v5.36;

# Perl::Critic 1.148 takes signatures for prototypes.
## no critic (ProhibitSubroutinePrototypes)

use FindBin;
use lib "$FindBin::Bin/generated";

use Cassandra::Cassandra;
use Thrift::BinaryProtocol;
use Thrift::FramedTransport;
use Thrift::Socket;
use Time::HiRes qw(time);

my $ONE  = Cassandra::ConsistencyLevel::ONE;
my $PAGE = 3;

my ($host, $port, $keyspace) = @ARGV;
my $socket = Thrift::Socket->new($host, $port);
$socket->setRecvTimeout(30_000);
my $transport = Thrift::FramedTransport->new($socket);
my $client    = Cassandra::CassandraClient->new(Thrift::BinaryProtocol->new($transport));

sub report ($step, @words) { return say "$step: @words" }

sub struct ($type, %fields) { return "Cassandra::$type"->new(\%fields) }

sub pairs (@columns) { return map { "$_->{name}=$_->{value}" } @columns }

sub now () { return int(time * 1e6) }

sub parent ($family, %fields) { return struct('ColumnParent', column_family => $family, %fields) }

sub path ($family, %fields) { return struct('ColumnPath', column_family => $family, %fields) }

sub column ($name, $value) {
    return struct('Column', name => $name, value => $value, timestamp => now());
}

sub between (%bounds) {
    my $range = struct('SliceRange', start => '', finish => '', %bounds);
    return struct('SlicePredicate', slice_range => $range);
}

sub family ($name, %options) {
    my %types = map { $_ => 'UTF8Type' }
        qw(key_validation_class comparator_type default_validation_class);
    return struct('CfDef', keyspace => $keyspace, name => $name, %types, %options);
}

sub write_row ($family, $key, %values) {
    my @items = map { struct('ColumnOrSuperColumn', column => column($_, $values{$_})) } keys %values;
    my @mutations = map { struct('Mutation', column_or_supercolumn => $_) } @items;
    return $client->batch_mutate({ $key => { $family => \@mutations } }, $ONE);
}

sub read_row ($family, $key, %bounds) {
    return map { $_->{column} } $client->get_slice($key, parent($family), between(%bounds), $ONE)->@*;
}

# A start is inclusive, so each page repeats the last name of the one before.
sub paged ($page_from) {
    my @all = my @page = $page_from->('');
    while (@page == $PAGE) {
        @page = $page_from->($page[-1]);
        push @all, @page[ 1 .. $#page ];
    }
    return @all;
}

sub keys_from ($start) {
    my $range = struct('KeyRange', start_key => $start, end_key => '', count => $PAGE);
    return map { $_->{key} } $client->get_range_slices(parent('users'), between(), $range, $ONE)->@*;
}

sub letters_from ($start) {
    return map { $_->{name} } read_row('letters', 'row', start => $start, count => $PAGE);
}

sub component ($value, $end = 0) { return pack 'n/a* c', $value, $end }

sub schema () {
    my $city = struct('ColumnDef',
        name => 'city', validation_class => 'UTF8Type', index_type => Cassandra::IndexType::KEYS);
    $client->system_add_keyspace(struct('KsDef',
        name             => $keyspace,
        strategy_class   => 'SimpleStrategy',
        strategy_options => { replication_factor => '1' },
        cf_defs          => [
            family('users', column_metadata => [$city]),
            family('letters'),
            family('hits',   default_validation_class => 'CounterColumnType'),
            family('events', comparator_type          => 'CompositeType(UTF8Type,LongType)'),
        ],
    ));
    $client->set_keyspace($keyspace);
    return report('schema', sort map { $_->{name} } $client->describe_keyspace($keyspace)->{cf_defs}->@*);
}

sub rows () {
    write_row('users', "u$_", name => "user$_", city => $_ % 2 ? 'Oslo' : 'Lima') for 1 .. 7;
    report('row',       pairs(read_row('users', 'u3')));
    report('row pages', paged(\&keys_from));
    my $in_oslo = struct('IndexExpression',
        column_name => 'city', op => Cassandra::IndexOperator::EQ, value => 'Oslo');
    my $clause = struct('IndexClause', expressions => [$in_oslo], start_key => '');
    my $found  = $client->get_indexed_slices(parent('users'), $clause, between(), $ONE);
    return report('index', map { $_->{key} } @$found);
}

sub slices () {
    write_row('letters', 'row', map { $_ => uc } 'a' .. 'g');
    report('slice',          pairs(read_row('letters', 'row', start    => 'b', finish => 'd')));
    report('reversed slice', pairs(read_row('letters', 'row', reversed => 1,   count  => 2)));
    report('column pages',   paged(\&letters_from));
    $client->remove('row', path('letters', column => 'c'), now(), $ONE);
    report('count after delete', $client->get_count('row', parent('letters'), between(), $ONE));
    eval { read_row('letters', 'row', start => 'd', finish => 'b'); 1 } or report('error', $@->why);
    return;
}

sub counters () {
    $client->add('site', parent('hits'), struct('CounterColumn', name => 'home', value => $_), $ONE)
        for 5, -2;
    my $found = $client->get('site', path('hits', column => 'home'), $ONE);
    return report('counter', $found->{counter_column}{value});
}

sub composites () {
    for my $event ([ a => 1 ], [ b => 10 ], [ b => 2 ], [ c => 1 ]) {
        my ($kind, $number) = @$event;
        write_row('events', 'log', component($kind) . component(pack 'q>', $number), "$kind$number");
    }
    my @found = read_row('events', 'log', start => component('b'), finish => component('b', 1));
    return report('composite', map { $_->{value} } @found);
}

sub super_columns () {
    $client->system_add_column_family(
        family('scores', column_type => 'Super', subcomparator_type => 'UTF8Type'));
    for my $score ([qw(level1 gold 3)], [qw(level2 time 37)], [qw(level2 gold 8)]) {
        my ($level, $name, $value) = @$score;
        $client->insert('u1', parent('scores', super_column => $level), column($name, $value), $ONE);
    }
    my $found = $client->get('u1', path('scores', super_column => 'level2'), $ONE);
    return report('super column', pairs($found->{super_column}{columns}->@*));
}

$transport->open;
schema();
rows();
slices();
counters();
composites();
super_columns();

1;
