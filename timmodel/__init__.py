"""Train, score and apply TIM-GAN, which edits images by text instruction."""
