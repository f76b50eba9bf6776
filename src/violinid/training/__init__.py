"""The LightningModule, the DataModule, callbacks and augmentation."""
