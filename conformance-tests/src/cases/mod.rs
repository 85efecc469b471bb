//! The cases, by topic. One that is missing from the list below is flagged as dead code.

pub(crate) mod clients;
pub(crate) mod clocks;
pub(crate) mod deleting;
pub(crate) mod keys;
pub(crate) mod large_values;
pub(crate) mod listing;
pub(crate) mod model;
pub(crate) mod plain_values;
pub(crate) mod reads;
pub(crate) mod retention;
pub(crate) mod throttling;

/// Hands the list of cases to another macro, after one argument of the caller's.
#[doc(hidden)]
#[macro_export]
macro_rules! with_cases {
    ($callback:path, $argument:tt) => {
        $callback! { $argument
            reads:
                an_absent_key_is_empty
                timestamps_are_kept_to_the_millisecond
                cells_come_oldest_first_across_months
                a_range_includes_both_ends
                either_end_may_be_open
                a_month_boundary_loses_nothing
                an_inverted_range_is_empty
                extreme_bounds_are_clamped
                the_last_write_to_a_cell_wins
                equal_values_at_different_times_are_different_cells
                a_cell_repeated_in_one_batch_keeps_its_last_value
                each_request_of_a_batch_has_its_own_range
                answers_line_up_with_absent_and_repeated_keys
                empty_batches_do_nothing
                a_batch_may_exceed_what_the_database_takes_at_once
                a_row_of_several_megabytes_comes_back_whole
                a_bad_request_fails_alone;
            keys:
                a_cell_lives_in_the_row_of_its_month
                keys_are_arbitrary_bytes
                separators_anywhere_keep_keys_apart
                a_key_that_spells_a_row_does_not_reach_it
                a_key_cannot_reach_the_stores_own_records
                the_same_key_in_two_datasets_is_two_keys
                the_border_of_dataset_and_key_cannot_shift
                two_tables_share_nothing
                the_longest_key_and_dataset_work
                an_empty_or_overlong_key_is_refused;
            plain_values:
                a_plain_value_is_stamped_with_its_write_time
                the_last_plain_put_wins_whatever_the_clock_says
                a_plain_value_never_expires
                only_an_unbounded_read_gives_the_plain_value
                a_swap_creates_only_what_is_absent
                a_swap_needs_the_exact_value
                a_swap_can_delete
                an_empty_value_is_not_an_absent_one
                a_swap_leaves_timed_cells_alone
                one_of_many_racing_swaps_wins
                racing_increments_are_never_lost_or_doubled
                racing_plain_puts_all_succeed;
            retention:
                the_default_is_90_days_and_1000_cells
                a_store_can_be_created_with_its_retention
                a_cell_expires_by_its_own_timestamp
                overwriting_does_not_prolong_a_cell
                an_expired_put_is_reported
                a_put_over_31_days_ahead_is_refused
                a_row_keeps_its_newest_1000_cells
                a_range_does_not_uncover_cells_past_the_cap
                the_cap_counts_each_month_apart
                a_delete_does_not_uncover_cells_past_the_cap
                a_longer_retention_keeps_what_is_stored
                raising_the_limits_brings_nothing_back
                lowering_the_limits_removes_for_good
                running_and_new_clients_follow_the_stores_retention
                a_hundred_years_reach_from_1970_to_past_2038
                a_retention_out_of_bounds_is_refused
                an_interrupted_change_of_retention_resumes;
            listing:
                an_empty_store_lists_nothing
                a_key_is_listed_once_whatever_rows_it_has
                keys_are_listed_in_their_own_order_not_their_rows
                a_prefix_is_literal_bytes
                pages_of_any_size_give_each_key_once
                only_a_page_with_more_to_come_has_a_next
                a_cursor_never_leads_outside_the_prefix
                a_page_size_out_of_bounds_is_refused
                expired_and_deleted_keys_are_not_listed
                datasets_are_those_with_a_key
                listing_prunes_the_index_and_a_new_put_restores_it
                pruning_spares_an_entry_that_was_written_again;
            deleting:
                deleting_a_key_removes_its_cells_and_its_plain_value
                a_deleted_range_includes_both_ends
                a_deleted_range_may_be_open_and_spares_the_plain_value
                deleting_nothing_succeeds
                a_delete_spares_neighbouring_keys_and_datasets
                in_quick_puts_and_deletes_the_last_always_wins
                a_batch_of_deletes_may_overlap_and_hold_a_bad_one;
            large_values:
                values_of_8_mib_work
                a_larger_value_is_refused
                sizes_around_each_threshold_read_back
                large_and_small_values_replace_each_other
                a_value_that_looks_like_a_pointer_is_just_a_value
                large_values_can_be_swapped
                large_values_can_be_deleted
                overwriting_an_8_mib_cell_never_tears_a_read
                overwriting_a_large_plain_value_never_tears_a_read;
            clients:
                clients_may_create_one_store_at_once
                an_acknowledged_write_is_visible_to_other_clients
                concurrent_writers_to_one_row_lose_nothing
                a_copy_has_the_settings_and_every_value
                a_copy_never_harms_its_source_or_its_target;
            clocks:
                a_client_whose_clock_is_a_year_ahead_deletes_nothing
                a_store_that_was_idle_for_a_year_goes_on
                a_clock_that_disagrees_with_the_servers_is_reported;
            throttling:
                work_that_outlasts_the_timeout_under_a_rate_limit_is_done
                a_store_that_lets_nothing_through_fails_in_time;
            model:
                random_operations_match_a_model;
        }
    };
}
