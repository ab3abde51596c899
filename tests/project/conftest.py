from support.redis_server import new_redis, redis_server  # noqa: F401
