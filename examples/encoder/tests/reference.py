"""Writes reference.txt: what the transformers package makes of sentences.txt, a line each."""

from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"

folder = Path(__file__).parent
sentences = (folder / "sentences.txt").read_text(encoding="utf-8").splitlines()
batch = AutoTokenizer.from_pretrained(NAME)(
    sentences, padding=True, return_tensors="pt"
)
with torch.no_grad():
    tokens = AutoModel.from_pretrained(NAME)(**batch).last_hidden_state
mask = batch["attention_mask"].unsqueeze(-1)
embeddings = torch.nn.functional.normalize((tokens * mask).sum(1) / mask.sum(1))
lines = (" ".join(f"{value:.6f}" for value in row) for row in embeddings.tolist())
(folder / "reference.txt").write_text("\n".join(lines) + "\n")
