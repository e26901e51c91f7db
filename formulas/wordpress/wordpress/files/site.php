<?php
// Managed by Salt's wordpress formula. Usage: php site.php NAME installed|install|cron

// WordPress has globals of its own, so ours are constants.
define('FORMULA_ACTION', $argv[2]);
$_SERVER['WORDPRESS_CONFIG'] = "wordpress-site-$argv[1]";
$_SERVER['HTTP_HOST'] = $_SERVER['SERVER_NAME'] = 'localhost';
$_SERVER['REQUEST_URI'] = '/';

if (FORMULA_ACTION === 'cron') {
    require '/usr/share/wordpress/wp-cron.php';
    exit;
}

// WordPress dies with status 0, which must not pass for success.
register_shutdown_function(fn () => exit(defined('FORMULA_INSTALLED') ? 0 : 1));

define('WP_INSTALLING', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);

// The installer would mail the administrator, and a new machine has no mail server.
function wp_new_blog_notification()
{
}

require '/usr/share/wordpress/wp-load.php';

$answers = FORMULA_ACTION === 'install' ? json_decode(stream_get_contents(STDIN), true, 2, JSON_THROW_ON_ERROR) : [];

if (FORMULA_ACTION === 'install' && !is_blog_installed()) {
    require_once ABSPATH . 'wp-admin/includes/upgrade.php';
    // The site is not served yet, so the installer's own test of pretty links could only fail.
    add_filter('pre_http_request', fn () => new WP_Error('offline'));
    // The login form adds slashes to a password before it is checked.
    wp_install($answers['title'], $answers['user'], $answers['email'], $answers['public'], '', wp_slash($answers['password']));
    update_option('permalink_structure', '/%postname%/');
    delete_option('rewrite_rules');
    wp_cache_flush();
}

// The formula's first release took its example's placeholder for a password. A site with that one is not done.
$exposed = fn () => array_filter(
    get_users(['role' => 'administrator']),
    fn ($user) => wp_check_password('use mother pillar set', $user->user_pass),
);
foreach (FORMULA_ACTION === 'install' ? $exposed() : [] as $user) {
    wp_set_password(wp_slash($answers['password']), $user->ID);
}

if (is_blog_installed() && !$exposed()) {
    define('FORMULA_INSTALLED', true);
}
