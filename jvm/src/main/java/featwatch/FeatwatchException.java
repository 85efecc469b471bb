package featwatch;

/** A failure of a store, a table, a file or the library itself. Its message holds no password. */
public final class FeatwatchException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** What went wrong, in terms that a caller can act on. */
  public enum Kind {
    /** An argument, a table or a file is wrong, or past a limit. */
    INVALID_INPUT,
    /** A database or a source could not be reached in time. Trying again may work. */
    UNAVAILABLE,
    /** The credentials or the operation were refused. */
    PERMISSION_DENIED,
    /** Anything else that trying again will not cure, a panic included. */
    FAILED
  }

  private final Kind kind;

  FeatwatchException(Kind kind, String message, Throwable cause) {
    super(message, cause);
    this.kind = kind;
  }

  /** What went wrong. */
  public Kind kind() {
    return kind;
  }

  /** The same failure, with the stack of the thread that is about to throw it. */
  FeatwatchException here() {
    return new FeatwatchException(kind, getMessage(), getCause());
  }
}
