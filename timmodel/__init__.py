"""Train, score and apply TIM-GAN, which edits images by text instruction."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
