/** The implementation of the cassandra-unit drop-in. It is not a stable API. */
package ilion.cassandraunit;
