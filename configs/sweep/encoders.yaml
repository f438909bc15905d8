# Each downloads its pretrained weights. The first override drops the profile's timm options.
convnext:
  - ~model.encoder.backbone
  - "+model.encoder.backbone={name:convnext_tiny.fb_in1k,pretrained:true,options:{}}"
regnet:
  - ~model.encoder.backbone
  - "+model.encoder.backbone={name:regnety_032.ra_in1k,pretrained:true,options:{}}"
dinov3:
  - ~model.encoder.backbone
  - "+model.encoder.backbone={name:vit_small_patch16_dinov3.lvd1689m,pretrained:true,options:{}}"
