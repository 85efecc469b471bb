package featwatch.chronon

import ai.chronon.online.{Api, KVStore}

/** The one method that featwatch adds to an `Api`. The abstract ones are those that yours already has. */
abstract class ExampleApi(conf: Map[String, String]) extends Api(conf) {
  override def genMetricsKvStore(tableBaseName: String): KVStore =
    FeatwatchKVStore(conf.getOrElse("FEATWATCH_STORE", sys.env("FEATWATCH_STORE")), tableBaseName)
}
