"""One short function per recipe: config in, graph of steps out."""
