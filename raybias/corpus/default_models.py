"""The small pretrained models that raybias uses beside the one that it trains."""

AUTO = "auto"  # in place of an encoder's name: whichever of the next two knows the language
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
READER = "distilbert/distilbert-base-cased-distilled-squad"
ABSTAINING_READER = "deepset/tinyroberta-squad2"
SEARCH_READER = "deepset/roberta-base-squad2"  # twice as slow as that one
WRITER = "HuggingFaceTB/SmolLM2-360M-Instruct"
