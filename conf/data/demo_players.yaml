name: demo_players
fusion_pretrained: none
