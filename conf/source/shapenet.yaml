# @package data
sources: [shapenet]
