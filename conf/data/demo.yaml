name: demo
fusion_pretrained: none  # The synthetic sets need no download.
