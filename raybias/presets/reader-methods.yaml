# Every method beyond the paper's, to choose among on val. Needs corpus=DIR.
extends: reader
reader:
  force: true
search:
  start_with:
    - {reader.method: negatives, reader.context: title}
    - {reader.method: negatives, reader.context: neighbour}
  space:
    reader.method: [shared, moved, mixed, product, mixin, unanswerable, negatives]
