RIG_CAMERAS = ("cam_f0", "cam_l0", "cam_r0", "cam_l1", "cam_r1", "cam_l2", "cam_r2", "cam_b0")


class NavsimPlanner:
    PLAN_DT, SD_ROUTE, uses_driving_command = 0.5, None, True

    def __init__(self, repo, route_file, cameras):
        self.repo, self.route_file = repo, route_file
        self.cameras = {name.lower(): rows for name, rows in cameras.items()}
        self.input_builder = None
