/** Stores, table statistics and coverage ingest for the JVM. Start at {@link featwatch.FeatwatchStore}. */
package featwatch;
