extends CharacterBody2D

signal died

const SPEED := 260.0


func _physics_process(_delta: float) -> void:
	velocity = SPEED * Input.get_vector("move_left", "move_right", "move_up", "move_down")
	move_and_slide()


func die() -> void:
	died.emit()
