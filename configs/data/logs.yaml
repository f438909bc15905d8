# One 123D data root, with splits named <dataset>_train and <dataset>_val.
root: ???
missing_camera: skip
never_train_on: ["*_test", nurec_val]
sources:
  logs:
    root: ${data.root}
    train: ["*_train"]
    val: ["*_val"]
    eval: ["*_val"]
    exclude: []
    exclude_file: null
    rate_hz: 5
    max_route_kink_deg: null
