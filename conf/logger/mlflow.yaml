# Needs `pip install mlflow`.
_target_: pytorch_lightning.loggers.MLFlowLogger
experiment_name: violinid
run_name: "{fit}"
tracking_uri: ${oc.env:MLFLOW_TRACKING_URI,"sqlite:///mlflow.db"}
