# The share of training samples that have no target point. The recipe's is 75 %.
share-0: [model.navigation.share_without=0.0]
share-25: [model.navigation.share_without=0.25]
share-50: [model.navigation.share_without=0.5]
share-75: [model.navigation.share_without=0.75]
share-85: [model.navigation.share_without=0.85]
share-95: [model.navigation.share_without=0.95]
