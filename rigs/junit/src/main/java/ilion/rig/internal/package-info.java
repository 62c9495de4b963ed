/** Shared by the JUnit helper and the cassandra-unit drop-in. It is not a stable API. */
package ilion.rig.internal;
