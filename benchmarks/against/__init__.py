"""Today's featwatch binary in turns with an older one."""
