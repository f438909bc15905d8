# The built-in world. To tune, score generated_val: data.sources.generated.eval=[generated_val]
root: null
missing_camera: skip
never_train_on: [generated_val, generated_test]
sources:
  generated:
    root: null
    train: [generated_train]
    val: [generated_val]
    eval: [generated_test]
    exclude: []
    rate_hz: 2
