"""The figures of Fontanini et al. (2023)."""

from face_core.report.tables import named

MEASURED_ON = "2,000 test faces of CelebAMask-HQ at 256 px"
MASKS = {"FrankenMask": {"L1": 0.0034}}
RECONSTRUCTION = named(
    ("PSNR", "SSIM", "LPIPS", "FID", "FRD"),
    {
        "SEAN: true mask": (18.03, 0.566, 0.204, 21.09, 0.574),
        "SEAN: FrankenMask": (17.87, 0.546, 0.216, 22.55, 0.555),
        "MaskGAN: true mask": (9.03, 0.272, 0.546, 47.59, 0.334),
        "MaskGAN: FrankenMask": (9.02, 0.274, 0.545, 55.11, 0.328),
        "V-INADE: true mask": (13.33, 0.437, 0.342, 22.21, 0.567),
        "V-INADE: FrankenMask": (13.23, 0.431, 0.348, 23.93, 0.537),
        "SCGAN: true mask": (15.74, 0.508, 0.286, 20.23, 0.639),
        "SCGAN: FrankenMask": (15.50, 0.493, 0.297, 22.03, 0.599),
    },
)
# The paper names the swapped part only for smiling. The rest are inferred.
SWAPPED_PARTS = {
    **{"big_nose": "nose", "oval_face": "skin", "smiling": "mouth"},
    **{"narrow_eyes": "eyes", "arched_eyebrows": "brows", "eyeglasses": "glasses"},
}
TRANSFER = named(
    tuple(SWAPPED_PARTS),
    {
        "real photos": (66.8, 47.4, 92.8, 39.1, 79.9, 99.2),
        "SEAN: hard swap": (84.1, 27.9, 97.2, 32.8, 86.5, 99.0),
        "SEAN: autoencoder": (67.4, 56.1, 96.6, 29.2, 89.8, 97.7),
        "SEAN: no transformer": (83.6, 48.0, 97.8, 59.2, 91.0, 98.4),
        "SEAN: FrankenMask": (84.8, 50.9, 98.9, 69.9, 87.8, 99.2),
        "MaskGAN: FrankenMask": (67.2, 32.8, 99.8, 31.5, 88.7, 94.6),
        "V-INADE: FrankenMask": (62.7, 36.8, 99.7, 16.2, 87.3, 96.9),
        "SCGAN: FrankenMask": (75.7, 48.8, 100, 13.4, 94.4, 96.2),
    },
    0.01,
)
TRANSFER = {label: cells | {"mean": sum(cells.values()) / len(cells)} for label, cells in TRANSFER.items()}
CODE_SIZE = 512
CODE_SIZES = named(
    ("code size", "PSNR change", "FID change"),
    {"a quarter": (128, -0.07, 0.42), "half": (256, -0.03, 0.20), "base": (512, 0, 0), "twice": (1024, 0.02, -0.13)},
)
