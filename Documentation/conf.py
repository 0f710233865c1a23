# SPDX-License-Identifier: GPL-2.0
project = "nvme-rdma-pi"
highlight_language = "none"
