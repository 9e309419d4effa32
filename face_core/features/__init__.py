"""Pretrained networks that others published: VGG, ResNet and HED."""
