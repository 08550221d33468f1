"""Text as features: `tokens` pads it, `pretrained` fetches a BERT, and `encoder` applies it."""
