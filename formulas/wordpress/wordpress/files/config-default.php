<?php
// Managed by Salt's wordpress formula. This release of the package does not read WORDPRESS_CONFIG itself.

if (!preg_match('/^wordpress-site-[a-z0-9-]+$/D', $_SERVER['WORDPRESS_CONFIG'] ?? '')) {
    http_response_code(404);
    exit(1);
}
require "/etc/wordpress/config-{$_SERVER['WORDPRESS_CONFIG']}.php";
