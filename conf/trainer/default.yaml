# One device, of the best kind at hand. Any argument of Lightning's Trainer may stand in these files.
