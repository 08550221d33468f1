"""The editor, TIM-GAN: from an image and an instruction to an edited image.

`network` joins an encoder, a method and a decoder. The method is the paper's `operator`, between
either the `paper`'s autoencoder or a `painter`. `training` teaches it, `editor` applies a run, and
`scoring` measures it.

Feature maps are (B, C, h, w). Images come in as uint8: (B, H, W) label ids or (B, H, W, 3) RGB.
Positions run from -1 to 1 across the image.
"""
