"""Each job through the library, the command, HTTP and the JVM."""
