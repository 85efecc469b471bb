package featwatch;

/** The functions of the JNI library, which {@code lib.rs} describes. {@link NativeLibrary#load} comes first. */
final class Native {
  private Native() {}

  static native long open(String url, String statsDataset);

  static native void close(long store);

  static native boolean submit(long store, long call, byte[][] request);

  static native byte[][] take(long wanted, long[] call);
}
