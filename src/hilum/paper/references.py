"""The words that name a method in a manuscript, and the publication to cite for each."""

_DINOV2 = "Oquab M, et al. DINOv2: learning robust visual features without supervision. arXiv:2304.07193, 2023."
_VGG = (
    "Simonyan K, Zisserman A. Very deep convolutional networks for large-scale image recognition. "
    "arXiv:1409.1556, 2014."
)

REFERENCES = {
    # Reporting and statistics
    "CLAIM 2024": "Tejani AS, Klontzas ME, Gatti AA, et al. Checklist for Artificial Intelligence in Medical Imaging "
    "(CLAIM): 2024 update. Radiol Artif Intell 2024;6(4):e240300.",
    "TRIPOD+AI": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting "
    "clinical prediction models that use regression or machine learning methods. BMJ 2024;385:e078378.",
    "Bayesian bootstrap": "Rubin DB. The Bayesian bootstrap. Ann Stat 1981;9(1):130-134.",
    "Brier score": "Brier GW. Verification of forecasts expressed in terms of probability. Mon Weather Rev "
    "1950;78(1):1-3.",
    "calibration slope and intercept": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. "
    "Calibration: the Achilles heel of predictive analytics. BMC Med 2019;17:230.",
    "decision curve analysis": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating "
    "prediction models. Med Decis Making 2006;26(6):565-574.",
    "Cohen's kappa": "Cohen J. A coefficient of agreement for nominal scales. Educ Psychol Meas 1960;20(1):37-46.",
    # The pipeline
    "U-Net": "Ronneberger O, Fischer P, Brox T. U-Net: convolutional networks for biomedical image segmentation. "
    "arXiv:1505.04597, 2015.",
    "temperature": "Guo C, Pleiss G, Sun Y, Weinberger KQ. On calibration of modern neural networks. "
    "arXiv:1706.04599, 2017.",
    "conformal thresholds": "Sadinle M, Lei J, Wasserman L. Least ambiguous set-valued classifiers with bounded "
    "error levels. J Am Stat Assoc 2019;114(525):223-234.",
    "extremely randomised trees": "Geurts P, Ernst D, Wehenkel L. Extremely randomized trees. Mach Learn "
    "2006;63(1):3-42.",
    "Grad-CAM": "Selvaraju RR, et al. Grad-CAM: visual explanations from deep networks via gradient-based "
    "localization. arXiv:1610.02391, 2016.",
    "GAN": "Goodfellow IJ, et al. Generative adversarial networks. arXiv:1406.2661, 2014.",
    "XGBoost": "Chen T, Guestrin C. XGBoost: a scalable tree boosting system. arXiv:1603.02754, 2016.",
    # The data behind the shipped networks
    "NIH ChestX-ray14": "Wang X, et al. ChestX-ray8: hospital-scale chest X-ray database and benchmarks on "
    "weakly-supervised classification and localization of common thorax diseases. arXiv:1705.02315, 2017.",
    "Montgomery and Shenzhen sets": "Jaeger S, Candemir S, Antani S, Wáng YX, Lu PX, Thoma G. Two public chest X-ray "
    "datasets for computer-aided screening of pulmonary diseases. Quant Imaging Med Surg 2014;4(6):475-477.",
    # Backbones
    "MobileNetV3": "Howard A, et al. Searching for MobileNetV3. arXiv:1905.02244, 2019.",
    "DINOv2": _DINOV2,
    "dinov2": _DINOV2,
    "rad-dino": "Pérez-García F, et al. Exploring scalable medical image encoders beyond text supervision. "
    "arXiv:2401.10815, 2024.",
    "torchxrayvision": "Cohen JP, et al. TorchXRayVision: a library of chest X-ray datasets and models. "
    "arXiv:2111.00595, 2021.",
    "resnet18": "He K, Zhang X, Ren S, Sun J. Deep residual learning for image recognition. arXiv:1512.03385, 2015.",
    "densenet121": "Huang G, et al. Densely connected convolutional networks. arXiv:1608.06993, 2016.",
    "inception_v3": "Szegedy C, et al. Rethinking the Inception architecture for computer vision. "
    "arXiv:1512.00567, 2015.",
    "googlenet": "Szegedy C, et al. Going deeper with convolutions. arXiv:1409.4842, 2014.",
    "alexnet": "Krizhevsky A. One weird trick for parallelizing convolutional neural networks. arXiv:1404.5997, 2014.",
    "vgg16": _VGG,
    "vgg19": _VGG,
}
