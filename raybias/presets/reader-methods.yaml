# The extractive readers' further methods, to choose among on val. Needs corpus=DIR.
extends: reader
reader:
  force: true
search:
  space:
    reader.method: [moved, mixed, mixin, product, shared, unanswerable, negatives]
  start_with:
    - {reader.method: negatives, reader.context: title}
    - {reader.method: negatives, reader.context: neighbour}
