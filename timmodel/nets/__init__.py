"""The networks, written for one device in plain precision. `network.py` puts them together.

Feature maps are (B, C, h, w). Images come in as uint8: (B, H, W) label ids or (B, H, W, 3) RGB.
Positions run from -1 to 1 across the image.
"""
